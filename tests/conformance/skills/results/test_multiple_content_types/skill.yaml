description: Answers with text, a picture and a file.
