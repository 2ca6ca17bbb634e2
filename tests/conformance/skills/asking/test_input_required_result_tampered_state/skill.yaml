description: Runs once it is confirmed.
tags: [destructive]
