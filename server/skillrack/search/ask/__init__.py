"""What `skillrack ask` needs to turn a request in words into a skill and its arguments.

`route` is the way in. `follow_up` searches for the request in the light of its history. `decide` then asks a language
`model` if one is configured, and otherwise goes by `rules`. With routing in stages, `staged` takes its place.
"""
