check_PROGRAMS += tests/check-kernels
tests_check_kernels_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins/cpu
tests_check_kernels_LDADD = lib/libmicrokernels.la -lm
tests_check_kernels_SOURCES = \
	tests/cpu/kernels/check_blocked.c tests/cpu/kernels/check_planar.c \
	tests/cpu/kernels/check_decode.c tests/cpu/kernels/check_typed.c \
	tests/cpu/kernels/check.h tests/cpu/kernels/check_channelwise.c \
	tests/cpu/kernels/check_elementwise.c tests/cpu/kernels/check_epilogue.c \
	tests/cpu/kernels/check_gemm.c tests/cpu/kernels/check_qelementwise.c \
	tests/cpu/kernels/check_qgemm.c tests/cpu/kernels/check_quantized.h \
	tests/cpu/kernels/check_reduce.c tests/cpu/kernels/check_selection.c \
	tests/cpu/kernels/check_transpose.c tests/cpu/kernels/check_winograd.c \
	tests/cpu/kernels/emulate_avx512.h tests/cpu/kernels/emulate_matrix.h tests/cpu/kernels/main.c

check_PROGRAMS += tests/test-cpu
tests_test_cpu_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/plugins/cpu
tests_test_cpu_LDADD = lib/libmicrokernels.la $(test_libraries)
tests_test_cpu_SOURCES = \
	tests/cpu/conv_net.c tests/cpu/conv_net.h tests/cpu/test_blocks.c \
	tests/cpu/test_conv_3d.c tests/cpu/test_grid.c tests/cpu/test_layers.c \
	tests/cpu/test_layout.c tests/cpu/test_sparse.c
