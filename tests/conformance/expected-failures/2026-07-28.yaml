# Checks that fail, warn or are skipped in this version alone, as scenario:check.
- reason: Sampling and roots are deprecated, and not offered. Each of these checks needs a tool that uses one of them.
  checks:
    - input-required-result-basic-list-roots:sep-2322-list-roots-incomplete
    - input-required-result-basic-sampling:sep-2322-sampling-incomplete
    - input-required-result-capability-check:sep-2322-respect-client-capabilities
    - input-required-result-multiple-input-requests:sep-2322-multiple-inputs-incomplete
    - server-stateless:sep-2575-server-rejects-undeclared-capability
    - server-stateless:sep-2575-missing-capability-http-400

- reason: A skill cannot choose the key of its input request, which is always "question". The scenario wants "user_name".
  checks:
    - input-required-result-basic-elicitation:sep-2322-elicitation-incomplete

- reason: >-
    An answer counts only with the request state of its question, so that no client can confirm what was never shown.
    The scenario answers "user_name" unasked, with no state.
  checks:
    - input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params

- reason: Only a tool call asks for input. A prompt never does.
  checks:
    - input-required-result-non-tool-request:sep-2322-non-tool-incomplete

- reason: Parameters are not mirrored in HTTP headers. x-mcp-header is left out of published schemas.
  checks:
    - http-custom-header-server-validation:sep-2243-server-no-xmcp-tool
    - http-custom-header-server-validation:sep-2243-server-decode-base64
    - http-custom-header-server-validation:sep-2243-server-validate-param-match
    - http-custom-header-server-validation:sep-2243-server-reject-invalid-param-chars
    - http-custom-header-server-validation:sep-2243-server-reject-param-mismatch

- reason: No skill requires tasks. A client without them is told that its call is running, and uses get_result.
  checks:
    - tasks-required-task-error:sep-2663-server-returns-missing-capability-when-required

- reason: The suite skips this check for every server.
  checks:
    - tasks-status-notifications:tasks-status-notifications

- reason: A result's text starts with the skill's name and version. This Tasks check wants the greeting and nothing else.
  checks:
    - tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call
