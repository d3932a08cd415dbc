"""Post encoders as they are served: from their files, without torch or a network connection."""
