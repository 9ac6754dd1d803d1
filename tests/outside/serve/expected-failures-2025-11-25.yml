server:
  # ork serves no resources and completes no arguments, and declares neither capability.
  - completion-complete
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe
  # A prompt is a Markdown command, which is text alone.
  - prompts-get-embedded-resource
  - prompts-get-with-image
  # A script calls ork's model, never the client's.
  - tools-call-sampling
  # A script's question is a form of one field; these want forms of five.
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
