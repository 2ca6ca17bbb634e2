description: Flag sentences with wording that often works against a signer. Rule-based keyword matching, not legal advice.
use_when: The user wants to know which passages deserve a lawyer's look.
avoid_when: Concluding that an agreement is safe. It finds only the phrases that it knows.
examples: ["Any red flags in here?", "这份合同有什么风险？"]
tags: [read_only]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The contract, as Markdown."}
  required: [text]
