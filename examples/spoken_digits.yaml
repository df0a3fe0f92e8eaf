# The digit and the speaker of each clip, from one encoder.
datasets:
  clips:
    train: {path: fsdd/manifest.csv, where: {split: train}}
    test: {path: fsdd/manifest.csv, where: {split: test}}
    inputs: {path: audio}
tasks: {digit: classify, speaker: classify}
