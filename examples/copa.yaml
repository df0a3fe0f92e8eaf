# Multiple choice. COPA has no training split, so its development set serves as one.
datasets:
  copa: {train: copa/dev.jsonl, test: copa/test.jsonl, inputs: {premise: text, question: text}}
tasks:
  label: {kind: choose, choices: [choice1, choice2]}
train: {epochs: 4}
