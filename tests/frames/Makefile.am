check_PROGRAMS += tests/test-frames
tests_test_frames_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_frames_LDADD = $(test_libraries)
tests_test_frames_SOURCES = \
	tests/frames/copying.c tests/frames/frames.h tests/frames/lines.c \
	tests/frames/sinks.c tests/frames/sources.c
