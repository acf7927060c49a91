graphdir = $(pkgdatadir)/graphs
dist_graph_DATA = \
	graphs/branches.yaml graphs/cascade.yaml graphs/collatz.yaml graphs/digit.png \
	graphs/digits.safetensors graphs/digits.yaml graphs/fibonacci.yaml graphs/resnet18.yaml \
	graphs/schema.json graphs/voice.yaml
