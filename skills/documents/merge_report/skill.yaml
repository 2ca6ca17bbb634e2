version: "1.0.0"
title: Merge results into a report
description: Lay several results out as one Markdown report, with a section for each key, lists as bullets and records as tables.
use_when: The outputs of other skills are to be shown to a person together.
avoid_when: Anything should be left out or judged. It only formats.
examples: ["Put these three results into one report.", "把这些结果合并成一份报告"]
tags: [read_only]
parameters:
  type: object
  properties:
    parts: {type: array, maxItems: 100, description: "Markdown texts or data, in order. A null is left out."}
    title: {type: string, maxLength: 1000, default: Report, description: The report's heading.}
  required: [parts]
returns: {type: object, properties: {markdown: {type: string}}, required: [markdown]}
