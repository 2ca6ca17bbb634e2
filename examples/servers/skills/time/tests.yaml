- name: Shanghai is eight hours ahead of UTC
  skill: time_convert_time
  arguments: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Shanghai}
  contains: {time_difference: +8.0h}
- name: an unknown zone is the server's error
  skill: time_get_current_time
  arguments: {timezone: Mars/Olympus}
  error: skill_error
