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
    /** Indexes a folder's code, and sets what is indexed there from now on. */
    indexCodebase(input?: {
      root_path?: string;
      languages?: Array<string>;
      /** Patterns, as in .gitignore. */
      exclude?: Array<string>;
      respect_gitignore?: boolean;
      /** A label for index_status. */
      root_alias?: string;
      /** Parse every file again. */
      rebuild?: boolean;
      /** It has no effect: the index uses no model. */
      enrich_with_llm?: boolean;
      /** It has no effect: the index uses no model. */
      embedding_model?: string;
    }): Promise<{
      index_id: string;
      file_count: number;
      line_count: number;
      /** Files and symbols. */
      node_count: number;
      /** References and imports, wherever they lead. */
      edge_count: number;
      statement_count: number;
      /** The number of files in each language. */
      language_summary: Record<string, number>;
      filter_stats: {
        skipped: number;
        binary: number;
        minified: number;
        too_large: number;
        unreadable: number;
      };
      /** The files that were added, changed or removed. */
      changed_count: number;
      /** In milliseconds. */
      elapsed: number;
      /** Files with syntax errors, which are indexed as far as they parse. */
      errors: Array<string>;
      embedding_stats: {
        embedded: number;
        note?: string;
      };
      truncated: boolean;
    }>;
    /** Brings the index up to date with the files as they are now. */
    incrementalReindex(input?: {
      root_path?: string;
      /** Parsed again even if they seem unchanged. Other changes are found as well. */
      changed_files?: Array<string>;
      from_commit?: string;
      to_commit?: string;
      /** Count only these. */
      languages?: Array<string>;
      /** It has no effect: the index uses no model. */
      enrich_with_llm?: boolean;
    }): Promise<{
      index_id: string;
      file_count: number;
      line_count: number;
      /** Files and symbols. */
      node_count: number;
      /** References and imports, wherever they lead. */
      edge_count: number;
      statement_count: number;
      /** The number of files in each language. */
      language_summary: Record<string, number>;
      filter_stats: {
        skipped: number;
        binary: number;
        minified: number;
        too_large: number;
        unreadable: number;
      };
      /** The files that were added, changed or removed. */
      changed_count: number;
      /** In milliseconds. */
      elapsed: number;
      /** Files with syntax errors, which are indexed as far as they parse. */
      errors: Array<string>;
      embedding_stats: {
        embedded: number;
        note?: string;
      };
      truncated: boolean;
    }>;
    /** Says what is indexed, and which files have changed since. */
    indexStatus(input?: Record<string, unknown>): Promise<{
      roots: Array<{
        virtual_root: string;
        alias?: string;
        indexed_at: string;
        languages: Array<string>;
        exclude: Array<string>;
        file_count: number;
        line_count: number;
        /** Files and symbols. */
        node_count: number;
        /** References and imports, wherever they lead. */
        edge_count: number;
        statement_count: number;
        /** The number of files in each language. */
        language_summary: Record<string, number>;
        filter_stats: {
          skipped: number;
          binary: number;
          minified: number;
          too_large: number;
          unreadable: number;
        };
      }>;
      dirty_count: number;
      dirty_paths: Array<string>;
      truncated: boolean;
    }>;
    /** Lists the packages, folders, files or symbols of the codebase. */
    codebaseMap(input?: {
      level?: "package" | "folder" | "file" | "symbol";
      /** Only what is in this folder, file or symbol. */
      root_fqn?: string;
      max_entries?: number;
      include_metrics?: boolean;
      /** Gives only `text`, a map of this size for a prompt. It is empty rather than wait for an index. */
      digest_tokens?: number;
    }): Promise<{
      level: "package" | "folder" | "file" | "symbol";
      entries: Array<{
        fqn: string;
        name: string;
        kind: string;
        language: string;
        metrics?: {
          files: number;
          symbols: number;
          lines: number;
          /** The sum of the functions' cyclomatic complexity. */
          complexity: number;
        };
      }>;
      totals: {
        packages: number;
        files: number;
        symbols: number;
        lines: number;
        /** The sum of the functions' cyclomatic complexity. */
        complexity: number;
      };
      text?: string;
      truncated: boolean;
    }>;
    /** Sums up a package or folder: its size, what it depends on, what it exports and where it starts. */
    packageSummary(input?: {
      /** Its folder, or its name. */
      fqn?: string;
      include_dependencies?: boolean;
      include_public_exports?: boolean;
      max_exports?: number;
    }): Promise<{
      fqn: string;
      name: string;
      file_count: number;
      symbol_count: number;
      /** The folders of packages in the index, then the names of those outside it. */
      dependencies?: Array<string>;
      public_exports?: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
      }>;
      entry_points: Array<string>;
      truncated: boolean;
    }>;
    /** Finds functions, types and other symbols by the words in their names, signatures and comments. */
    codebaseSearch(input: {
      query: string;
      top_k?: number;
      /** `exact` finds only the very name. */
      mode?: string;
      levels?: Array<"package" | "folder" | "file" | "symbol">;
      min_score?: number;
      filter_kinds?: Array<"file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section">;
      filter_languages?: Array<string>;
      /** Folders, or the names of packages. */
      filter_packages?: Array<string>;
      include_signature?: boolean;
    }): Promise<{
      hits: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        path: string;
        line: number;
        score: number;
        match_origin: "name" | "signature" | "doc";
        signature?: string;
        summary_short: string;
      }>;
      total_candidates: number;
      refreshed_files: number;
      truncated: boolean;
    }>;
    /** Finds statements by their kind, their function and their words. */
    statementQuery(input?: {
      kinds?: Array<"if" | "for" | "while" | "switch" | "try" | "catch" | "throw" | "return" | "await">;
      /** Symbols, files or folders. */
      parent_fqns?: Array<string>;
      /** Words to look for in the statement. */
      semantic_query?: string;
      top_k?: number;
    }): Promise<{
      hits: Array<{
        /** For symbol_source. */
        statement_id: string;
        parent_fqn: string;
        kind: "if" | "for" | "while" | "switch" | "try" | "catch" | "throw" | "return" | "await";
        start_line: number;
        end_line: number;
        /** Its first line. */
        text: string;
        score?: number;
      }>;
      truncated: boolean;
    }>;
    /** Reads the source of one symbol. */
    symbolSource(input: {
      /** `name`, `Type.member` or `path::Type.member`. */
      fqn: string;
      mode?: "full" | "signature" | "body" | "with_doc";
      max_lines?: number;
      statement_id?: string;
    }): Promise<{
      fqn: string;
      source: string;
      virtual_file_path: string;
      start_line: number;
      end_line: number;
      language: string;
      /** Of all that was asked for, even if `source` is cut. */
      sha256: string;
      short_sha: string;
      /** The file is as it was indexed. */
      stable: boolean;
      markdown_ready_block: string;
      truncated: boolean;
    }>;
    /** Describes a symbol: its signature, comment, members, bases, callers and callees. */
    symbolDetail(input: {
      fqn: string;
      /** `statements` and `body` are given only if they are listed here, or `all` is. */
      expand?: Array<string>;
      include_signature?: boolean;
      include_doc?: boolean;
      include_body_metrics?: boolean;
      max_children?: number;
    }): Promise<{
      fqn: string;
      name: string;
      kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
      line: number;
      signature?: string;
      doc_comment?: string;
      members: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
      }>;
      /** A base that is not in the index, or is known only by name, has only its name. */
      extends: Array<string>;
      implements: Array<string>;
      top_callers: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        /** The number of references. */
        count: number;
        /** Only a name links the two, so it may be wrong. */
        by_name: boolean;
      }>;
      top_callees: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        /** The number of references. */
        count: number;
        /** Only a name links the two, so it may be wrong. */
        by_name: boolean;
      }>;
      statements?: Array<{
        /** For symbol_source. */
        statement_id: string;
        parent_fqn: string;
        kind: "if" | "for" | "while" | "switch" | "try" | "catch" | "throw" | "return" | "await";
        start_line: number;
        end_line: number;
        /** Its first line. */
        text: string;
        score?: number;
      }>;
      body?: {
        lines: number;
        cyclomatic: number;
        cognitive: number;
        nesting: number;
        parameters: number;
      };
      truncated: boolean;
    }>;
    /** Finds the chains of calls that start at a symbol, or lead from one to another. */
    flowTrace(input?: {
      from?: string;
      to?: string;
      /** `backward` follows callers. */
      direction?: "forward" | "backward" | "both";
      max_depth?: number;
      max_paths?: number;
      edge_kinds?: Array<"calls" | "uses" | "extends" | "implements" | "imports" | "documents">;
      /** Also paths that come to a symbol by a second way. */
      include_all_paths?: boolean;
    }): Promise<{
      paths: Array<{
        fqns: Array<string>;
        /** The number of calls. */
        length: number;
        call_sites: Array<{
          path: string;
          line: number;
          /** Only a name links the two, so it may be wrong. */
          by_name: boolean;
        }>;
        by_name: boolean;
      }>;
      truncated: boolean;
    }>;
    /** Lists what uses a symbol or file, directly and through others: what a change to it may break. */
    impactAnalysis(input: {
      /** `name`, `Type.member`, `path::Type.member` or a path. */
      target: string;
      /** `forward` lists what it uses instead. */
      direction?: "forward" | "backward" | "both";
      max_depth?: number;
      max_nodes?: number;
    }): Promise<{
      target: string;
      direct_impact: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        depth: number;
        edge_kind: "calls" | "uses" | "extends" | "implements" | "imports" | "documents";
        /** The line of the reference. */
        site_line: number;
        /** Only a name links some step on the way, so it may be wrong. */
        by_name: boolean;
      }>;
      /** Those that are two or more steps away. */
      transitive_impact: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        depth: number;
        edge_kind: "calls" | "uses" | "extends" | "implements" | "imports" | "documents";
        /** The line of the reference. */
        site_line: number;
        /** Only a name links some step on the way, so it may be wrong. */
        by_name: boolean;
      }>;
      by_package: Record<string, number>;
      top_callers: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        /** The number of references. */
        count: number;
        /** Only a name links the two, so it may be wrong. */
        by_name: boolean;
      }>;
      truncated: boolean;
    }>;
    /** Draws what depends on what, among packages, folders, files or symbols. */
    dependencyGraph(input?: {
      scope?: "package" | "folder" | "file" | "symbol";
      /** Only what starts in this folder, file or symbol. */
      root_fqn?: string;
      edge_kinds?: Array<"calls" | "uses" | "extends" | "implements" | "imports" | "documents">;
      /** For the scope `symbol`. */
      node_kinds?: Array<"file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section">;
      max_nodes?: number;
      include_external?: boolean;
      include_mermaid?: boolean;
      include_dot?: boolean;
    }): Promise<{
      nodes: Array<{
        fqn: string;
        name: string;
        kind: string;
      }>;
      edges: Array<{
        from: string;
        to: string;
        kind: "calls" | "uses" | "extends" | "implements" | "imports" | "documents";
        count: number;
        /** Only a name links the two, so it may be wrong. It is drawn dotted. */
        by_name: boolean;
      }>;
      metrics: {
        node_count: number;
        edge_count: number;
        /** The groups of nodes that depend on each other. */
        cycles: Array<Array<string>>;
      };
      mermaid_flowchart?: string;
      dot?: string;
      truncated: boolean;
    }>;
    /** Draws the neighbourhood of some symbols or files. */
    subGraph(input: {
      seeds: Array<string>;
      depth?: number;
      direction?: "forward" | "backward" | "both";
      edge_kinds?: Array<"calls" | "uses" | "extends" | "implements" | "imports" | "documents">;
      node_kinds?: Array<"file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section">;
      max_nodes?: number;
      include_mermaid?: boolean;
    }): Promise<{
      nodes: Array<{
        fqn: string;
        name: string;
        kind: string;
      }>;
      edges: Array<{
        from: string;
        to: string;
        kind: "calls" | "uses" | "extends" | "implements" | "imports" | "documents";
        count: number;
        /** Only a name links the two, so it may be wrong. It is drawn dotted. */
        by_name: boolean;
      }>;
      metrics: {
        node_count: number;
        edge_count: number;
        /** The groups of nodes that depend on each other. */
        cycles: Array<Array<string>>;
      };
      mermaid_flowchart?: string;
      dot?: string;
      truncated: boolean;
    }>;
    /** Ranks functions by a measure of their complexity. */
    complexityReport(input?: {
      metric?: "cyclomatic" | "cognitive" | "nesting" | "lines" | "parameters" | "fan_in" | "fan_out";
      /** Only in this folder, file or symbol. */
      root_fqn?: string;
      top_n?: number;
    }): Promise<{
      metric: "cyclomatic" | "cognitive" | "nesting" | "lines" | "parameters" | "fan_in" | "fan_out";
      top: Array<{
        fqn: string;
        metric: "cyclomatic" | "cognitive" | "nesting" | "lines" | "parameters" | "fan_in" | "fan_out";
        value: number;
      }>;
      median: number;
      p95: number;
      evaluated_count: number;
      truncated: boolean;
    }>;
    /** Finds the tests that depend on changed files. */
    affectedTests(input?: {
      /** The commit to compare the files with. With no changed_files, it is HEAD. */
      base?: string;
      changed_files?: Array<string>;
    }): Promise<{
      /** Run every test: a file changed whose effect cannot be told. */
      all: boolean;
      /** The folders of the packages that the tests are in. */
      test_projects: Array<string>;
      /** The classes, and the files whose tests are in none. */
      test_classes: Array<string>;
      test_files: Array<string>;
      /** The changed files that are not in the index. */
      unresolved: Array<string>;
    }>;
    /** Lists the I/O calls that functions make, themselves or through others, and flags those in loops. */
    accessCost(input?: {
      fqns?: Array<string>;
      changed_files?: Array<string>;
      /** Follow calls only within these folders. */
      roots?: Array<string>;
      /** The names of the objects that do I/O, in place of the usual ones such as `db` and `client`. */
      receivers?: Array<string>;
    }): Promise<{
      report: string;
      calls: Array<{
        fqn: string;
        call: string;
        line: number;
        /** It is in a loop, or a call on the way to it is. */
        in_loop: boolean;
        /** Only a name links some call on the way to it. */
        by_name: boolean;
      }>;
      errors: Array<string>;
      truncated: boolean;
    }>;
    /** `closure` lists symbols with their members and what those use directly. `overlap` compares two closures. */
    batchAnchors(input?: {
      action?: "closure" | "overlap";
      fqns?: Array<string>;
      files?: Array<string>;
      /** Symbols or files. */
      a?: Array<string>;
      b?: Array<string>;
    }): Promise<{
      nodes: Array<string>;
      shared: Array<string>;
      /** Nothing is shared, and every name was found. */
      disjoint?: boolean;
      unresolved: Array<string>;
      unresolved_a: Array<string>;
      unresolved_b: Array<string>;
      /** The nodes that are listed only because of an edge found by name. */
      by_name: Array<string>;
      truncated: boolean;
    }>;
    /** Finds the Markdown sections that name a symbol or file. */
    documentedIn(input: {
      fqn: string;
    }): Promise<{
      sections: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        /** The number of references. */
        count: number;
        /** Only a name links the two, so it may be wrong. */
        by_name: boolean;
      }>;
      /** The name that was asked for, if nothing has it. */
      unresolved: Array<string>;
      truncated: boolean;
    }>;
    /** Finds the symbols and files that a Markdown file names. */
    documentsOf(input: {
      path: string;
    }): Promise<{
      symbols: Array<{
        fqn: string;
        name: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        line: number;
        /** The number of references. */
        count: number;
        /** Only a name links the two, so it may be wrong. */
        by_name: boolean;
      }>;
      /** Names in backticks, and links, that lead to nothing in the index. */
      unresolved: Array<string>;
      truncated: boolean;
    }>;
    /** Lists a file's declarations, or its headings, with their lines. */
    nodeOutline(input: {
      path: string;
    }): Promise<{
      path: string;
      members: Array<{
        selector: string;
        kind: "file" | "module" | "class" | "struct" | "interface" | "trait" | "enum" | "type" | "impl" | "function" | "method" | "constructor" | "macro" | "property" | "field" | "variant" | "constant" | "variable" | "section";
        signature: string;
        start_line: number;
        end_line: number;
        start_byte: number;
        end_byte: number;
      }>;
      has_errors: boolean;
      truncated: boolean;
    }>;
    /** Reads one declaration or section, with the hash that node_replace needs. */
    nodeRead(input: {
      path: string;
      /** `Type.member`, `Type.member(int)`, `Section/Sub` or `@ts:kind[0]/kind`. */
      selector: string;
    }): Promise<{
      text: string;
      sha256: string;
      kind: string;
      path: string;
      selector: string;
      start_line: number;
      end_line: number;
      start_byte: number;
      end_byte: number;
    }>;
    /** Replaces a declaration or section, if it is still as it was read. */
    nodeReplace(input: {
      path: string;
      selector: string;
      /** The sha256 that node_read gave. */
      expected_hash: string;
      text: string;
    }): Promise<{
      path: string;
      /** False if the file already was as wanted. */
      applied: boolean;
      new_hash: string;
      /** As the file was after this edit. */
      range: {
        start_line: number;
        end_line: number;
        start_byte: number;
        end_byte: number;
      };
    }>;
    /** Adds text before or after a declaration or section, or at the end of its body. */
    nodeInsert(input: {
      path: string;
      selector: string;
      position: "inside" | "before" | "after";
      text: string;
    }): Promise<{
      path: string;
      /** False if the file already was as wanted. */
      applied: boolean;
      new_hash: string;
      /** As the file was after this edit. */
      range: {
        start_line: number;
        end_line: number;
        start_byte: number;
        end_byte: number;
      };
    }>;
    /** Adds an import, member or section unless it is there, or replaces a Mermaid block. */
    nodeEnsure(input: {
      path: string;
      op: "ensure_using" | "ensure_import" | "ensure_field" | "ensure_member" | "ensure_section" | "insert_under_heading" | "replace_mermaid";
      /** Of the import, member or section. */
      name?: string;
      /** Where an import comes from. */
      module?: string;
      /** The type or section to work in. */
      selector?: string;
      text?: string;
      /** Of a new heading. */
      level?: number;
      /** Which Mermaid block, from 0. */
      index?: number;
    }): Promise<{
      path: string;
      /** False if the file already was as wanted. */
      applied: boolean;
      new_hash: string;
      /** As the file was after this edit. */
      range: {
        start_line: number;
        end_line: number;
        start_byte: number;
        end_byte: number;
      };
    }>;
    /** Makes several node edits in order, in one file or many. Either all are made, or none. */
    editBatch(input: {
      operations: Array<{
        /** `replace`, `insert` or `ensure`. */
        kind: string;
        path: string;
        expected_hash?: string;
        position?: "inside" | "before" | "after";
        op?: "ensure_using" | "ensure_import" | "ensure_field" | "ensure_member" | "ensure_section" | "insert_under_heading" | "replace_mermaid";
        /** Of the import, member or section. */
        name?: string;
        /** Where an import comes from. */
        module?: string;
        /** The type or section to work in. */
        selector?: string;
        text?: string;
        /** Of a new heading. */
        level?: number;
        /** Which Mermaid block, from 0. */
        index?: number;
      }>;
      /** `build` also runs the project's build, and takes the edits back if it fails. */
      validate?: "parse" | "build";
    }): Promise<{
      operations: Array<{
        path: string;
        /** False if the file already was as wanted. */
        applied: boolean;
        new_hash: string;
        /** As the file was after this edit. */
        range: {
          start_line: number;
          end_line: number;
          start_byte: number;
          end_byte: number;
        };
      }>;
      validation: {
        mode: "parse" | "build";
        passed: boolean;
        commands: Array<string>;
      };
    }>;
    /** Finds code by its syntax, whatever its layout. It takes ast-grep's patterns and rules. */
    structuralSearch(input?: {
      /** Code in which `$A` stands for one node and `$$$A` for any number: `console.log($$$ARGS)`. */
      pattern?: string;
      /** An ast-grep rule, as YAML or JSON. */
      rule?: string;
      rule_file?: string;
      language?: string;
      /** Files or folders. */
      paths?: Array<string>;
      glob?: string;
      max_files?: number;
      max_results?: number;
    }): Promise<{
      matches: Array<{
        path: string;
        line: number;
        /** From 1. */
        column: number;
        text: string;
        captures: Record<string, string>;
        enclosing_symbol?: string;
      }>;
      files_scanned: number;
      files_skipped: number;
      truncated: boolean;
    }>;
    /** Rewrites the code that a pattern matches. Unless dry_run is false, it only shows the changes. */
    structuralRewrite(input?: {
      /** Code in which `$A` stands for one node and `$$$A` for any number: `console.log($$$ARGS)`. */
      pattern?: string;
      /** An ast-grep rule, as YAML or JSON. */
      rule?: string;
      rule_file?: string;
      language?: string;
      /** Files or folders. */
      paths?: Array<string>;
      glob?: string;
      max_files?: number;
      /** What each match becomes, with the pattern's `$A`. A rule may have its own. */
      fix?: string;
      dry_run?: boolean;
    }): Promise<{
      files: Array<{
        path: string;
        matches: number;
        applied: boolean;
        diff: string;
        skipped: boolean;
        refused_reason?: string;
      }>;
      files_scanned: number;
      files_skipped: number;
      dry_run: boolean;
      truncated: boolean;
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
      /** A path such as `users[0].name`, or `["a.b"]` for a key with a dot. */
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
      /** Default: a comma, semicolon, tab or bar, whichever fits the first rows. */
      delimiter?: string;
      /** Default: true. */
      has_header?: boolean;
      /** Lines to pass over at the top, such as a title. */
      skip_lines?: number;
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
    /** Finds the passages in a folder's files that best fit a question. grep is for exact text. */
    directorySearch(input: {
      path: string;
      query: string;
      /** Such as `*.md`. */
      file_patterns?: Array<string>;
      /** Default: true. */
      recursive?: boolean;
      /** Default: 5. */
      top_k?: number;
      /** The lowest score, from 0 to 1. Default: 0.3. */
      threshold?: number;
      /** In characters. Default: 500. */
      chunk_size?: number;
      /** Default: 512. */
      max_file_size_kb?: number;
    }): Promise<{
      results: Array<{
        source_file: string;
        content: string;
        score: number;
        approximate_line: number;
        chunk_index: number;
        file_extension: string;
      }>;
      result_count: number;
      query: string;
      files_processed: number;
      files_skipped: number;
      total_chunks: number;
    }>;
    /** Answers a question from a collection of documents, and cites the passages. */
    ragSearch(input: {
      question: string;
      collection?: string;
      /** Default: 5. */
      top_k?: number;
      profile?: "fast" | "balanced" | "quality" | "corrective" | "adaptive";
      /** False gives only the passages, and calls no model. */
      generate?: boolean;
    }): Promise<{
      answer: string;
      citations: Array<{
        marker: string;
        chunk_id: string;
        source_id: string;
        document_id: string;
        snippet: string;
        content: string;
        score: number;
        start_offset: number;
        end_offset: number;
        line: number;
      }>;
      /** Under `quality` and `corrective`: whether the model finds its answer borne out. */
      grounded?: boolean;
    }>;
    /** Adds text files to a collection that rag_search can search. Unchanged files are skipped. */
    ragIngest(input: {
      collection: string;
      /** Files, folders or globs. */
      sources: Array<string>;
      chunking_strategy?: "recursive" | "sentence" | "structural" | "semantic";
      /** Take unchanged files again too. */
      reindex?: boolean;
      /** Remove from the collection whatever these sources do not name. */
      prune?: boolean;
    }): Promise<{
      collection: string;
      /** The files that were new or had changed. */
      documents_loaded: number;
      chunks_created: number;
      chunks_embedded: number;
      /** The chunks of unchanged files. */
      chunks_skipped: number;
      sources_added: number;
      sources_unchanged: number;
      sources_reingested: number;
      sources_pruned: number;
      /** Binary, minified, huge or unreadable files. */
      sources_skipped: number;
      duration_ms: number;
      /** The first hundred files that were skipped and sources that matched nothing, with the reasons. */
      errors: Array<string>;
    }>;
    /** Measures retrieval on a file of questions whose right sources are known: recall, MRR and nDCG. */
    ragEval(input: {
      /** A JSON or JSON Lines file of `{question, relevant: [paths]}`. */
      dataset: string;
      collection?: string;
      profile?: "fast" | "balanced" | "quality" | "corrective" | "adaptive";
      /** How many passages count. Default: 5. */
      k?: number;
      /** The profiles to measure, or true for all five. */
      compare?: unknown;
      /** Ingest the dataset's `sources` afresh. */
      reindex?: boolean;
      /** Also have the model answer each question, and judge the answers. */
      use_llm_judge?: boolean;
    }): Promise<{
      /** Of the first profile, as `cases` are. */
      metrics: {
        recall: number;
        mrr: number;
        ndcg: number;
      };
      cases: Array<{
        question: string;
        recall: number;
        mrr: number;
        ndcg: number;
        /** The source of each passage, best first. */
        retrieved: Array<string>;
        answer?: string;
        correct?: boolean;
      }>;
      reports: Array<{
        profile: "fast" | "balanced" | "quality" | "corrective" | "adaptive";
        k: number;
        metrics: {
          recall: number;
          mrr: number;
          ndcg: number;
        };
        /** The share of answers that the judge found right. */
        correct?: number;
        ms_per_question: number;
      }>;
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
