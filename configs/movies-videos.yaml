# A pair from table 1 of the paper, for `tdar reproduce`. `published` holds its interactions, users and items.
source: {name: Movies, file: "amazon:Movies_and_TV", published: [1697532, 123960, 50052]}
target: {name: Videos, file: "amazon:Amazon_Instant_Video", published: [11137, 4555, 1580]}
settings:
  source.k_core: 30  # as the paper's text says; table 1 counts the 5-core
  target.k_core: 5
  target.thin_to: 11137
