- name: lays data out and keeps its text as text
  arguments: {title: Review, parts: ["*Draft*", null, {open_risks: [{risk: "a | b", note: "[x](y)"}], dates: []}]}
  data:
    markdown: |
      # Review

      *Draft*

      ## Open risks

      | risk | note |
      | --- | --- |
      | a \| b | \[x\](y) |

      ## Dates

      None.
