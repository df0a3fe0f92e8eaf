# Spelling out spoken digits, letter by letter.
datasets:
  clips:
    train: {path: fsdd/manifest.csv, where: {split: train}}
    test: {path: fsdd/manifest.csv, where: {split: test}}
    inputs: {path: audio}
tasks:
  words:
    kind: transcribe
    target: digit
    label_map: {0: zero, 1: one, 2: two, 3: three, 4: four, 5: five, 6: six, 7: seven, 8: eight, 9: nine}
