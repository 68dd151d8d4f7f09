# The default recipe at a size that trains in seconds.
text: {dimensions: 8, max_words: 20}
training: {batch_size: 128, epochs: 3, source_steps: 24}
tmn: {factors: 4}
tcf: {factors: 8}
signals: {epochs: 2, steps: 8, batch_size: 64, folds: 3, examples: 1500, factors: 4, units: 4}
