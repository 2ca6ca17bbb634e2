version: "1.0.0"
title: Clean up text
description: Repair text that came out of a PDF or an export, removing page numbers, broken hyphenation, mojibake and stray spaces.
use_when: Pasted or converted text is littered and must be tidied before it is read or stored.
avoid_when: Shortening or rewording; use doc_summarize to shorten.
examples: ["Tidy this text that I copied from a PDF.", "清理这段文字里的页码和多余空格"]
tags: [read_only]
dependencies: ["ftfy>=6.2,<7"]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The document, as Markdown or plain text."}
  required: [text]
returns: {type: object, properties: {text: {type: string}}, required: [text]}
