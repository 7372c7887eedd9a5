"""Files on disk, in the cloud and in archives, and what to do when a request fails."""
