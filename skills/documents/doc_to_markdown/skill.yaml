version: "1.1.0"
title: Read a PDF or Word file
description: Convert a PDF or DOCX file in the workspace to Markdown, with its headings, lists, tables and equations.
use_when: The user wants the content of a PDF or Word file, whole, or the text of a scan.
avoid_when: An overview is enough; use doc_digest.
examples: ["Turn report.pdf into Markdown.", "把这份 Word 文件转成 Markdown", "Read the text in this scanned PDF."]
tags: [read_only]
timeout: 600
dependencies:
  - "pdfplumber>=0.11.9,<0.12"
  - "mammoth>=1.11,<2"
  - "markdownify>=1.2,<2"
  - "beautifulsoup4>=4.12,<5"
  - "lxml>=5,<7"
  - "pdfminer.six"
  - "pillow"
parameters:
  type: object
  properties:
    doc_path: {type: string, minLength: 1, maxLength: 1000, description: "A PDF, DOCX, Markdown or text file, relative to the workspace."}
    ocr: {type: boolean, default: false, description: "Also read scanned pages and pictures, in English and Chinese. Slow, and its first use installs an engine."}
    pages: {type: string, pattern: "^[1-9][0-9]{0,5}(-[1-9][0-9]{0,5})?$", description: "Only these pages of a PDF, such as 3 or 51-100."}
  required: [doc_path]
returns:
  type: object
  properties:
    markdown: {type: string}
    notes: {type: array, items: {type: string}, description: "What was left out, changed or guessed."}
    scanned_pages: {type: array, items: {type: integer}, description: "Pages that are only pictures, and so are missing."}
  required: [markdown, notes, scanned_pages]
permissions:
  read: ["${workspace}"]
  calls: [doc_ocr]
