description: Answers with a text file.
