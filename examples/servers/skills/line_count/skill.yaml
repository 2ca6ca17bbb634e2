description: Count the lines of a file in the workspace.
use_when: The user asks how many lines a file has.
avoid_when: The user wants the file's text, or its number of words.
examples: ["How many lines does poem.txt have?"]
tags: [read_only]
parameters:
  type: object
  properties:
    path: {type: string, maxLength: 1000, description: The file's path in the workspace.}
  required: [path]
command: [wc, -l, "${input.path}"]
permissions:
  read: ["${workspace}"]
