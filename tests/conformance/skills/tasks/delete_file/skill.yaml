description: Pretend to delete a file.
tags: [destructive]
