version: "1.0.0"
title: Summarize text
description: Pick the sentences that best stand for an English or Chinese text. They are quoted, in order, never rewritten.
use_when: A text is too long to read whole and its main points are wanted in its own words.
avoid_when: The source is a file; use doc_digest.
examples: ["Give me the five key sentences of this article.", "给这段文字做个摘要"]
tags: [read_only]
timeout: 120
dependencies: ["pysbd>=0.3.4,<0.4", "snowballstemmer>=2.2,<4", "markdown-it-py>=3,<5"]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The document, as Markdown or plain text."}
    max_sentences: {type: integer, minimum: 1, maximum: 50, default: 5, description: How many sentences to keep.}
  required: [text]
returns:
  type: object
  properties:
    summary: {type: array, items: {type: string}}
  required: [summary]
