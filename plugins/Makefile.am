## Each plugin is a shared object, and an archive for programs that link it in.
plugindir = $(libdir)/gengine
plugin_LTLIBRARIES =
## A plugin sees the installed headers, and adds no folder but its own.
PLUGIN_CPPFLAGS = $(LIBRARY_CPPFLAGS) -DGE_ONE_TYPE_TABLE
PLUGIN_LDFLAGS = -module -avoid-version -no-undefined $(PACKING_LDFLAGS)

## The examples are not installed as plugins: the tests build them as a user would.
example_sources = \
	plugins/examples/delegate/delegate.c \
	plugins/examples/op/op.c
EXTRA_DIST += $(example_sources)

include plugins/ops/Makefile.am
include plugins/cpu/Makefile.am
include plugins/onnx/Makefile.am
include plugins/tflite/Makefile.am
include plugins/mindspore/Makefile.am
include plugins/sound/Makefile.am
include plugins/detect/Makefile.am
include plugins/mediapipe/Makefile.am
include plugins/microsoft/Makefile.am
include plugins/ml/Makefile.am
if WITH_TEXT
include plugins/text/Makefile.am
endif
if WITH_IMAGE
include plugins/image/Makefile.am
endif
if WITH_AUDIO
include plugins/audio/Makefile.am
endif
if WITH_VIDEO
include plugins/video/Makefile.am
endif
include plugins/delegates/layers/Makefile.am
if WITH_XNNPACK
include plugins/delegates/xnnpack/Makefile.am
endif
if WITH_NNAPI
include plugins/delegates/nnapi/Makefile.am
endif
if WITH_VULKAN
include plugins/delegates/vulkan/Makefile.am
endif
