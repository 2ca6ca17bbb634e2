description: Answers with one red pixel.
