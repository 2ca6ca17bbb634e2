version: "1.1.0"
title: Digest a document
description: Read a PDF or Word file and report its key sentences, outline, dates, amounts and tables.
use_when: The user wants to know what a file says without reading all of it.
avoid_when: Every word matters; use doc_to_markdown.
examples: ["What is report.pdf about?", "帮我总结一下这份文档"]
tags: [read_only]
timeout: 660
parameters:
  type: object
  properties:
    doc_path: {type: string, minLength: 1, maxLength: 1000, description: "A PDF, DOCX, Markdown or text file, relative to the workspace."}
    max_sentences: {type: integer, minimum: 1, maximum: 50, default: 5, description: How many key sentences to quote.}
    ocr: {type: boolean, default: false, description: "Also read scanned pages and pictures, in English and Chinese. Slow, and its first use installs an engine."}
  required: [doc_path]
steps:
  - {id: text, skill: doc_to_markdown, with: {doc_path: "${input.doc_path}", ocr: "${input.ocr}"}}
  - {id: clean, skill: doc_clean, with: {text: "${steps.text.markdown}"}}
  - {id: facts, skill: doc_extract, with: {text: "${steps.clean.text}"}}
  - id: summary
    skill: doc_summarize
    after: facts
    with: {text: "${steps.clean.text}", max_sentences: "${input.max_sentences}"}
  - id: report
    skill: merge_report
    with:
      title: "${steps.facts.title || input.doc_path}"
      parts:
        - "${steps.summary}"
        - "${steps.facts.{outline: outline[].heading, dates: dates, amounts: amounts, tables: tables}}"
output:
  markdown: "${steps.report.markdown}"
  notes: "${steps.text.notes}"
  scanned_pages: "${steps.text.scanned_pages}"
