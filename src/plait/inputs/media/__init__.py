"""Images, audio and video. Each is decoded once, in parallel, into a file that the system caches."""
