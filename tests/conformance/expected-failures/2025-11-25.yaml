# Checks that fail, warn or are skipped in this version alone, as scenario:check.
- reason: Protocol logging is deprecated, and not offered. A skill's log goes to stderr.
  checks:
    - logging-set-level:logging-set-level
    - tools-call-with-logging:tools-call-with-logging

- reason: Sampling is deprecated, and not offered.
  checks:
    - tools-call-sampling:tools-call-sampling

- reason: A client cannot subscribe to one resource. It is told only that the list has changed.
  checks:
    - resources-subscribe:resources-subscribe
    - resources-unsubscribe:resources-unsubscribe

- reason: Streams cannot be resumed, so they carry no priming event and no retry interval.
  checks:
    - server-sse-polling:server-sse-priming-event
    - server-sse-polling:server-sse-retry-field

- reason: The only choice in a form is one of a plain enum. Options have no titles, and a list is typed as JSON.
  checks:
    - elicitation-sep1330-enums:elicitation-sep1330-titled-single
    - elicitation-sep1330-enums:elicitation-sep1330-legacy-enumnames
    - elicitation-sep1330-enums:elicitation-sep1330-untitled-multi
    - elicitation-sep1330-enums:elicitation-sep1330-titled-multi
