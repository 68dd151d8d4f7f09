# A pair from table 1 of the paper, for `tdar reproduce`. `published` holds its interactions, users and items.
source: {name: Movies, file: "amazon:Movies_and_TV", published: [1697532, 123960, 50052]}
target: {name: CDs, file: "amazon:CDs_and_Vinyl", published: [43903, 25400, 24904]}
settings:
  source.k_core: 30  # as the paper's text says; table 1 counts the 5-core
  target.k_core: 5
  target.thin_to: 43903
