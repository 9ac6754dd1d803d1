// Generated from src/tools. To renew it, run the tests with ORK_BLESS=1.

declare namespace Ork {
  interface BuiltInTools {
    /** Reads a text file or an image. */
    fileRead(input: {
      path: string;
      /** First line, from 1. */
      offset?: number;
      /** How many lines. */
      limit?: number;
      /** Bytes to skip in the first line. */
      skip?: number;
      /** The most characters to return. */
      max_length?: number;
      encoding?: string;
    }): Promise<{
      content: string;
      /** The length limit cut it short. */
      truncated: boolean;
      has_more: boolean;
      start_line: number;
      end_line: number;
      served_from_cache: boolean;
      file_info: {
        size: number;
        extension: string;
        last_modified: string;
        created: string;
        full_path: string;
      };
    }>;
    /** Creates or replaces a whole file, and its folders. */
    fileWrite(input: {
      path: string;
      content: string;
      append?: boolean;
      create_backup?: boolean;
      encoding?: string;
    }): Promise<{
      success: boolean;
      path: string;
      bytes_written: number;
      backup_path?: string;
      errors: Array<string>;
    }>;
    /** Replaces old_string, which must occur once in the file, with new_string. */
    editFile(input: {
      path: string;
      old_string: string;
      new_string: string;
      replace_all?: boolean;
      create_backup?: boolean;
    }): Promise<{
      success: boolean;
      path: string;
      replacements: number;
      file_info: {
        size: number;
        extension: string;
        last_modified: string;
        created: string;
        full_path: string;
      };
      backup_path?: string;
      errors: Array<string>;
    }>;
    /** Makes several edits in order, in one file or many. Either all are made, or none. */
    multiEdit(input: {
      /** For the edits that name no file. */
      path?: string;
      edits: Array<{
        path?: string;
        old_string: string;
        new_string: string;
        replace_all?: boolean;
      }>;
    }): Promise<{
      success: boolean;
      paths: Array<string>;
      replacements: number;
    }>;
    /** Deletes a file, a link or a folder. */
    deleteFile(input: {
      path: string;
      /** Needed for a folder that is not empty. */
      recursive?: boolean;
    }): Promise<{
      success: boolean;
      path: string;
    }>;
    /** Moves or renames a file or a folder. */
    moveFile(input: {
      path: string;
      /** The whole new path. */
      destination: string;
      overwrite?: boolean;
    }): Promise<{
      success: boolean;
      path: string;
    }>;
    /** Copies a file or a folder. */
    copyFile(input: {
      path: string;
      /** The whole new path. */
      destination: string;
      overwrite?: boolean;
    }): Promise<{
      success: boolean;
      path: string;
    }>;
    /** Creates a folder, and those above it. */
    createDirectory(input: {
      path: string;
    }): Promise<{
      success: boolean;
      path: string;
    }>;
    /** Lists a folder. */
    directoryRead(input?: {
      path?: string;
      /** Only files with such a name, as in `*.md`. */
      pattern?: string;
      recursive?: boolean;
      max_results?: number;
    }): Promise<{
      path: string;
      files: Array<{
        name: string;
        path: string;
        type: string;
        size: number;
      }>;
      directories: Array<{
        name: string;
        path: string;
        type: string;
        size: number;
      }>;
      total_files: number;
      total_directories: number;
      truncated: boolean;
      total_entries_before_truncation: number;
      warning?: string;
    }>;
    /** Finds files by a pattern such as `src/**\/*.rs`. */
    glob(input: {
      pattern: string;
      path?: string;
      max_results?: number;
      /** Include what .gitignore leaves out. */
      no_ignore?: boolean;
    }): Promise<{
      paths: Array<string>;
      truncated: boolean;
    }>;
    /** Finds the lines that match a regular expression, in a file or under a folder. */
    grep(input: {
      pattern: string;
      path?: string;
      /** Only these files, such as `*.ts`. */
      glob?: string;
      case_insensitive?: boolean;
      max_results?: number;
      max_files?: number;
      /** Include what .gitignore leaves out. */
      no_ignore?: boolean;
    }): Promise<{
      hits: Array<{
        path: string;
        line: number;
        text: string;
      }>;
      files_scanned: number;
      files_skipped: number;
      truncated: boolean;
      timed_out: boolean;
    }>;
    /** Counts the matches of regular expressions in a file. */
    countPattern(input: {
      path: string;
      patterns: Array<string>;
      /** `^` and `$` match at each line. Default: true. */
      multiline?: boolean;
      /** Count each matched text once. */
      distinct_matches?: boolean;
      include_matches?: boolean;
      max_matches_returned?: number;
    }): Promise<{
      counts: Array<{
        pattern: string;
        count: number;
        matches: Array<string>;
        error?: string;
      }>;
      bytes_scanned: number;
      bom_stripped: boolean;
    }>;
    /** Lists the folders that the file tools can reach. */
    listMounts(input?: Record<string, unknown>): Promise<{
      success: boolean;
      mounts: Array<{
        virtual_path: string;
        access: "ro" | "rwnd" | "rw";
        overrides: Array<{
          path: string;
          access: "ro" | "rwnd" | "rw";
        }>;
      }>;
    }>;
    /** Runs a bash command line, with no input. For a server, use the action start_job. */
    shellCommand(input?: {
      command?: string;
      working_directory?: string;
      /** Default: 120. */
      timeout_seconds?: number;
      action?: "run" | "start_job" | "job_status" | "job_tail" | "stop_job";
      job_id?: string;
      tail_lines?: number;
    }): Promise<{
      exit_code?: number;
      stdout: string;
      stderr: string;
      /** False if it timed out, or still runs. */
      completed: boolean;
      job_id?: string;
      /** `running`, `completed`, `failed` or `stopped`. */
      status?: string;
      output_path?: string;
      tail?: string;
    }>;
    /** Makes an HTTP request. Any status is a result. */
    httpApi(input: {
      url: string;
      /** Default: GET. */
      method?: string;
      headers?: Record<string, string>;
      body?: string;
      /** Default: application/json. */
      content_type?: string;
      /** A body that is not text. */
      body_base64?: string;
      /** Give the reply's body as `body_base64`. */
      binary?: boolean;
      /** False returns a redirect instead of following it. */
      redirect?: boolean;
    }): Promise<{
      status_code: number;
      status_description: string;
      is_success: boolean;
      body: string;
      body_base64?: string;
      /** After redirects. */
      url: string;
      headers: Record<string, string>;
      header_warnings: Array<string>;
    }>;
    /** Fetches a web page as Markdown. */
    webScrape(input: {
      url: string;
      /** Only the elements that this CSS selector matches. */
      selector?: string;
    }): Promise<{
      url: string;
      title: string;
      content: string;
      content_length: number;
      selector_matched?: boolean;
    }>;
    /** Fetches the elements of a web page that a CSS selector matches. */
    scrapeElement(input: {
      url: string;
      css_selector: string;
      max_elements?: number;
      include_html?: boolean;
      /** The names of the attributes to return. */
      extract_attributes?: Array<string>;
    }): Promise<{
      url: string;
      css_selector: string;
      elements: Array<{
        index: number;
        text: string;
        html?: string;
        attributes: Record<string, string>;
      }>;
      element_count: number;
      returned_count: number;
    }>;
    /** Searches the web. */
    webSearch(input: {
      query: string;
      max_results?: number;
    }): Promise<{
      results: Array<{
        title: string;
        url: string;
        content?: string;
      }>;
    }>;
    /** Reads and creates GitHub issues and pull requests. */
    github(input: {
      action: "list_issues" | "create_issue" | "create_pr" | "get_pr" | "search_repos" | "get_repo";
      owner?: string;
      repo?: string;
      title?: string;
      body?: string;
      base?: string;
      head?: string;
      number?: number;
      query?: string;
      /** Default: 100. */
      max_results?: number;
    }): Promise<{
      success: boolean;
      action: "list_issues" | "create_issue" | "create_pr" | "get_pr" | "search_repos" | "get_repo";
      total_count: number;
      items: Array<{
        number: number;
        title: string;
        body: string;
        state: string;
        url: string;
        created_at: string;
      }>;
      truncated: boolean;
    }>;
    /** Gives a task to a remote A2A agent, and waits for its answer. */
    a2aAgent(input: {
      /** The agent's address, or its card's. */
      url: string;
      /** Default: send. `card` says what the agent does; `get` and `cancel` take a task_id. */
      action?: "send" | "get" | "cancel" | "card";
      message?: string;
      /** Structured input, beside the message or in its place. */
      data?: unknown;
      /** With a message, answers a task whose state is input_required. */
      task_id?: string;
      /** Goes on with an earlier conversation. */
      context_id?: string;
      headers?: Record<string, string>;
      /** After this long, the task is returned as it stands. Default: 1800. */
      wait_seconds?: number;
    }): Promise<{
      /** completed, input_required, auth_required, failed, rejected, canceled, submitted or working. */
      state: string;
      /** The answer, the question, or the reason for a failure. */
      text: string;
      /** The structured parts and files of the answer. */
      data: Array<unknown>;
      task_id?: string;
      context_id?: string;
    }>;
    /** Parses, queries or formats JSON text. */
    jsonTool(input: {
      input: string;
      operation: "parse" | "query" | "format";
      /** A path such as `users[0].name`. */
      query?: string;
    }): Promise<{
      type: string;
      parsed?: unknown;
      value?: unknown;
      formatted?: string;
      /** Of a list, an object or the formatted text. */
      length?: number;
      query?: string;
    }>;
    /** Parses one YAML document. */
    yamlTool(input: {
      input: string;
    }): Promise<{
      /** Absent for an empty document. */
      parsed?: unknown;
    }>;
    /** Reads a CSV file as rows, keyed by column. */
    csvReader(input: {
      path: string;
      /** Default: a comma, or a tab in a .tsv file. */
      delimiter?: string;
      /** Default: true. */
      has_header?: boolean;
      max_rows?: number;
    }): Promise<{
      headers: Array<string>;
      rows: Array<Record<string, string>>;
      row_count: number;
      column_count: number;
      truncated: boolean;
    }>;
    /** Asks the user a question, and waits for the answer. */
    humanInput(input: {
      prompt: string;
      input_type?: "text" | "approval" | "choice" | "multi";
      choices?: Array<string>;
      /** The answer when nobody gives one. */
      default_value?: string;
      recommended?: string;
      /** A file for the user to look at first. */
      edit_file_path?: string;
    }): Promise<{
      response: string;
      values: Array<string>;
      is_approved?: boolean;
      was_default: boolean;
      input_type: "text" | "approval" | "choice" | "multi";
    }>;
    /** Shows the user how far a long task has come. */
    progressReport(input?: {
      label?: string;
      step?: number;
      total?: number;
      percent?: number;
      message?: string;
      done?: boolean;
    }): Promise<{
      acknowledged: boolean;
    }>;
    /** Keeps notes about this project across sessions. */
    memoryStore(input?: {
      operation?: "list" | "add" | "get" | "delete" | "replace";
      category?: "user" | "project" | "feedback" | "reference";
      content?: string;
      id?: string;
      newest_first?: boolean;
    }): Promise<{
      success: boolean;
      id?: string;
      entry?: {
        id: string;
        category: string;
        content: string;
        created_at: string;
      };
      entries: Array<{
        id: string;
        category: string;
        content: string;
        created_at: string;
      }>;
    }>;
    /** Reads and changes the conversation, and the session's state. */
    sessionStore(input?: {
      operation?: "read_messages" | "write_messages" | "append_message" | "append_note" | "get_metadata" | "set_title" | "truncate" | "reset" | "get_state" | "set_state";
      messages?: Array<{
        role: "system" | "user" | "assistant" | "tool";
        content: string;
        timestamp?: string;
      }>;
      role?: "system" | "user" | "assistant" | "tool";
      content?: string;
      note?: string;
      title?: string;
      retain_count?: number;
      key?: string;
      keys?: Array<string>;
      /** Without one, `set_state` removes the key. */
      value?: string;
      values?: Record<string, string>;
    }): Promise<{
      success: boolean;
      messages?: Array<{
        role: "system" | "user" | "assistant" | "tool";
        content: string;
        timestamp?: string;
      }>;
      metadata?: {
        id: string;
        title: string;
        model: string;
        messageCount: number;
        estimatedTokens: number;
        availableModels: Array<string>;
      };
      value?: string;
      values?: Record<string, string>;
      removed_count?: number;
    }>;
    /** Drops all but the first request and the last few turns. */
    sessionSnip(input?: {
      /** Turns to keep. Default: 3. */
      retain_count?: number;
    }): Promise<{
      removed_count: number;
      retained_count: number;
    }>;
    /** Says how full the context window is. */
    tokenBudget(input?: Record<string, unknown>): Promise<{
      model: string;
      context_window_tokens: number;
      used_tokens: number;
      available_tokens: number;
      used_tokens_by_kind: {
        system: number;
        user: number;
        assistant: number;
        tool: number;
        other: number;
      };
    }>;
    /** Says what the model calls have cost. */
    sessionCost(input?: Record<string, unknown>): Promise<{
      /** `n/a` when no call had a price. */
      total_cost_usd: string;
      total_tokens?: number;
      total_calls: number;
      by_model: Record<string, string>;
    }>;
    /** Says what the session holds and has cost. */
    sessionStats(input?: Record<string, unknown>): Promise<{
      /** `n/a` when no call had a price. */
      total_cost_usd: string;
      total_tokens?: number;
      total_calls: number;
      by_model: Record<string, string>;
      message_count: number;
      estimated_tokens: number;
      by_model_tokens: Array<{
        model: string;
        prompt_tokens?: number;
        completion_tokens?: number;
        cache_read_tokens?: number;
        cache_write_tokens?: number;
      }>;
    }>;
  }
}
