description: Review one contract by fixed rules, giving its clauses, risky wording and loan terms. It is not legal advice.
use_when: The user has a contract file and wants a first look at it.
avoid_when: The file is no contract; use doc_digest.
examples: ["Review loan.docx before I sign.", "帮我审一下这份借款合同"]
tags: [read_only]
parameters:
  type: object
  properties:
    doc_path: {type: string, minLength: 1, maxLength: 1000, description: "A PDF, DOCX, Markdown or text file, relative to the workspace."}
  required: [doc_path]
steps:
  - {id: text, skill: doc_to_markdown, with: {doc_path: "${input.doc_path}"}}
  - {id: clauses, skill: clause_extract, with: {text: "${steps.text.markdown}"}}
  - {id: risks, skill: risk_flag, with: {text: "${steps.text.markdown}"}}
  - {id: loan, skill: loan_terms_parse, with: {text: "${steps.text.markdown}"}}
  - id: report
    skill: merge_report
    with:
      title: "Rule-based review of ${input.doc_path}"
      parts: ["${steps.loan}", "${steps.risks}", "${steps.clauses}"]
output:
  markdown: "${steps.report.markdown}"
  scanned_pages: "${steps.text.scanned_pages}"
