- name: follows daylight saving
  arguments: {time: 2026-07-02 09:00, from_zone: New York, to_zone: Asia/Shanghai}
  contains: {time: "2026-07-02T21:00:00+08:00", weekday: Thursday}
- name: asks for the zone rather than guess it
  arguments: {time: "09:00", to_zone: London}
  error: needs_input
  fields: [from_zone]
