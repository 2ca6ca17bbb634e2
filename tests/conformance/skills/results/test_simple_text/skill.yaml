description: Answers with a line of text.
