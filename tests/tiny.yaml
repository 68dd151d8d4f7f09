# The default recipe at a size that trains in seconds.
text: {max_words: 20}
training: {epochs: 3}
ranker: {encoder: none, steps: 8, folds: 3, examples: 300, units: 4}
