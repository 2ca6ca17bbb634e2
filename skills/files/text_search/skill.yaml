version: "1.1.0"
title: Search text files
description: >-
  Find the lines that contain a word or pattern in the workspace's text files, with file and line number. Text that
  looks the same matches, such as curly and straight quotes.
use_when: The user asks where something is mentioned in their notes, logs, documents or code.
avoid_when: Sums or filters over a table; use csv_query. It does not read PDF or Word files.
examples: ["Which of my notes mention the Berlin offsite?", "在文件里搜索关键词“退款”"]
tags: [read_only]
parameters:
  type: object
  properties:
    query: {type: string, minLength: 1, maxLength: 1000, description: The text to look for.}
    path: {type: string, maxLength: 1000, default: ".", description: "A folder or file, relative to the workspace."}
    glob: {type: string, maxLength: 200, default: "*", description: "Which file names to search, such as *.{md,txt} or !*.log."}
    regex: {type: boolean, default: false, description: Read the query as a Python regular expression.}
    case_sensitive: {type: boolean, default: false, description: Tell capitals from small letters.}
    exact: {type: boolean, default: false, description: "Tell apart characters that look the same, such as kinds of space."}
    encoding:
      type: string
      minLength: 1
      maxLength: 40
      default: utf-8
      description: "For files with no byte order mark: a name that browsers know, such as gbk, shift_jis or cp1252."
    max_results: {type: integer, minimum: 1, maximum: 1000, default: 50, description: The most lines to return.}
  required: [query]
returns:
  type: object
  properties:
    matches:
      type: array
      items:
        type: object
        properties: {path: {type: string}, line: {type: integer}, text: {type: string}}
    truncated: {type: boolean}
    skipped: {type: array, items: {type: string}, description: "Files and folders that were not searched, and why."}
    notes: {type: array, items: {type: string}, description: Present if no file matches the glob.}
  required: [matches, truncated, skipped]
permissions:
  read: ["${workspace}"]
