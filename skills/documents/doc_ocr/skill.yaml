version: "1.0.0"
title: Read the text in a picture
description: Recognise the lines of English and Chinese text in one picture, with their positions.
use_when: Another skill has a picture of a page and needs its text.
avoid_when: The picture is in a PDF or Word file; use doc_to_markdown with ocr.
examples: ["Recognise the lines in this base64 picture.", "识别这张图片里的文字"]
tags: [read_only]
timeout: 180
workers: 1  # The engine uses several cores by itself.
install_on_call: true
dependencies: ["rapidocr>=3.10,<3.11", "onnxruntime>=1.20,<2", "pillow"]
parameters:
  type: object
  properties:
    image: {type: string, minLength: 1, maxLength: 4000000, description: A PNG or JPEG file in base64.}
  required: [image]
returns:
  type: object
  properties:
    lines:
      type: array
      items:
        type: object
        properties:
          text: {type: string}
          confidence: {type: number, description: From 0 to 1.}
          corners: {type: array, description: "Four [x, y] in pixels of the turned picture, clockwise from the top left."}
    turned: {type: integer, description: The degrees by which the picture was turned anticlockwise to be upright.}
  required: [lines, turned]
