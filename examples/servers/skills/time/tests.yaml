- name: noon in London is evening in Shanghai
  skill: time_convert_time
  arguments: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Shanghai}
  contains: "T20:00:00+08:00"
- name: an unknown zone is the server's error
  skill: time_get_current_time
  arguments: {timezone: Mars/Olympus}
  error: skill_error
