# Intents and slots of voice commands, from the same rows and the same pass.
datasets:
  commands: {train: snips/train.jsonl, validation: snips/dev.jsonl, test: snips/test.jsonl}
tasks: {intent: classify, slots: tag}
