graphdir = $(pkgdatadir)/graphs
dist_graph_DATA = \
	graphs/branches.yaml graphs/cascade.yaml graphs/chat.yaml \
	graphs/collatz.yaml graphs/denoise.yaml \
	graphs/digit.png graphs/digits.safetensors graphs/digits.yaml \
	graphs/embed.yaml graphs/faces.yaml graphs/fetch.py graphs/fibonacci.yaml graphs/hands.yaml \
	graphs/objects.yaml graphs/people.jpg graphs/resnet18.yaml graphs/schema.json graphs/total.yaml \
	graphs/transcribe.yaml graphs/voice.yaml graphs/voice_stream.yaml graphs/wake_word.yaml
