"""Text, through any Hugging Face encoder or decoder, with no padding."""
