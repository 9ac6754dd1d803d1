server:
  # ork serves no resources and completes no arguments, and declares neither capability.
  - completion-complete
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - sep-2164-resource-not-found
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
  # A prompt is a Markdown command, which is text alone.
  - prompts-get-embedded-resource
  - prompts-get-with-image
  # A prompt asks no questions.
  - input-required-result-non-tool-request
  # A script calls ork's model and reads ork's mounts: it never asks for sampling or roots.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  # No tool requires a capability: a question that the client cannot show goes unanswered.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # These want the request to be named `user_name`. ork names every one `answer`.
  - input-required-result-basic-elicitation
  - input-required-result-ignore-extra-params
