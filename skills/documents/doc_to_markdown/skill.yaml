version: "1.0.0"
title: Read a PDF or Word file
description: Convert a PDF or DOCX file in the workspace to Markdown, keeping its headings, lists and tables.
use_when: The user wants the content of a PDF or Word file, whole.
avoid_when: An overview is enough; use doc_digest. It has no OCR, so it cannot read scans.
examples: ["Turn report.pdf into Markdown.", "把这份 Word 文件转成 Markdown"]
tags: [read_only]
timeout: 120
dependencies: ["pdfplumber>=0.11,<0.12", "mammoth>=1.9,<2", "markdownify>=1.1,<2", "beautifulsoup4>=4.12,<5"]
parameters:
  type: object
  properties:
    doc_path: {type: string, minLength: 1, maxLength: 1000, description: "A PDF, DOCX, Markdown or text file, relative to the workspace."}
  required: [doc_path]
returns:
  type: object
  properties:
    markdown: {type: string}
    scanned_pages: {type: array, items: {type: integer}, description: "Pages that are only pictures, and so are missing."}
  required: [markdown, scanned_pages]
permissions:
  read: ["${workspace}"]
