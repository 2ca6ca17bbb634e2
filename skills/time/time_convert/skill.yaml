version: "1.0.0"
title: Convert between time zones
description: Convert a date and time from one time zone to another, with daylight saving taken into account.
use_when: The user asks what time it is, or will be, somewhere else in the world.
avoid_when: Adding or subtracting durations. Never guess the user's own zone; ask.
examples: ["What is 9:00 in New York on 2 March in Shanghai time?", "北京时间下午三点是伦敦几点？时区换算"]
tags: [read_only]
parameters:
  type: object
  properties:
    to_zone: {type: string, minLength: 1, maxLength: 64, description: "An IANA zone or its city, such as Asia/Shanghai."}
    time:
      type: string
      maxLength: 64
      description: Such as 2026-03-02 09:00, or 09:00 for today, with or without a UTC offset. Leave out for now.
    from_zone: {type: string, minLength: 1, maxLength: 64, description: The zone of a `time` that has no offset.}
  required: [to_zone]
returns:
  type: object
  properties:
    time: {type: string}
    zone: {type: string}
    weekday: {type: string}
    source_time: {type: string}
    note: {type: string}
  required: [time, zone, weekday, source_time]
