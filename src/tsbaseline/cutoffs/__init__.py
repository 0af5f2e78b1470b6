"""Cut-offs: a file or flow must arrive by a time, or within a duration of its start."""
