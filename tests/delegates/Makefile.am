## The mock of Android's library. With -rpath, libtool makes a shared object of it.
check_LTLIBRARIES += lib/libneuralnetworks.la
lib_libneuralnetworks_la_CPPFLAGS = $(LIBRARY_CPPFLAGS)
lib_libneuralnetworks_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath $(abs_builddir)/lib
lib_libneuralnetworks_la_LIBADD = -lm
lib_libneuralnetworks_la_SOURCES = \
	tests/delegates/nnapi/calls.c tests/delegates/nnapi/operations.c \
	tests/delegates/nnapi/mock.h

## A Vulkan layer, which stays loaded so that it can write its counts at exit.
if WITH_VULKAN
check_LTLIBRARIES += lib/libVkLayer_mock.la
lib_libVkLayer_mock_la_CPPFLAGS = $(LIBRARY_CPPFLAGS)
lib_libVkLayer_mock_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete -rpath $(abs_builddir)/lib
lib_libVkLayer_mock_la_SOURCES = \
	tests/delegates/vulkan/layer/chain.c tests/delegates/vulkan/layer/counts.c \
	tests/delegates/vulkan/layer/memory.c tests/delegates/vulkan/layer/mock.h \
	tests/delegates/vulkan/layer/objects.c tests/delegates/vulkan/layer/properties.c \
	tests/delegates/vulkan/layer/queues.c
endif

check_PROGRAMS += tests/test-delegates
tests_test_delegates_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_delegates_LDADD = $(test_libraries)
tests_test_delegates_SOURCES = \
	tests/delegates/cases.c tests/delegates/delegates.h tests/delegates/nnapi.c \
	tests/delegates/xnnpack.c
