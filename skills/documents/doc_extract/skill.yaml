version: "1.0.0"
title: Extract facts from text
description: Pull the outline, tables, dates, sums of money and email addresses out of a Markdown text.
use_when: The user wants a document's structure, or the figures and deadlines in it, as data.
avoid_when: The source is still a PDF or Word file; use doc_to_markdown first.
examples: ["List every date and amount in this text.", "提取文档里的表格、日期和金额"]
tags: [read_only]
dependencies: ["markdown-it-py>=3,<5"]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The document, as Markdown or plain text."}
  required: [text]
returns:
  type: object
  properties:
    title: {type: [string, "null"]}
    outline: {type: array, items: {type: object, properties: {level: {type: integer}, heading: {type: string}}}}
    tables: {type: array, items: {type: array, items: {type: array, items: {type: string}}}}
    dates: {type: array, items: {type: string}}
    amounts: {type: array, items: {type: string}}
    emails: {type: array, items: {type: string}}
  required: [title, outline, tables, dates, amounts, emails]
