description: Find a loan's principal, interest rate and duration. Rule-based, so a value that is worded unusually is missed.
use_when: The user asks how much is borrowed, at what rate or for how long.
avoid_when: Working out repayments.
examples: ["What is the interest rate?", "借款利率是多少？"]
tags: [read_only]
parameters:
  type: object
  properties:
    text: {type: string, maxLength: 2000000, description: "The contract, as Markdown."}
  required: [text]
