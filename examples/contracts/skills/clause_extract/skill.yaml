description: Split a contract at its headings and numbered clauses. Rule-based.
use_when: The user wants the clauses listed.
avoid_when: Judging them; use risk_flag.
examples: ["List the clauses.", "列出合同条款"]
tags: [read_only]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The contract, as Markdown."}
  required: [text]
