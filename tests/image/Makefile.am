check_PROGRAMS += tests/test-image
tests_test_image_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_image_LDADD = $(test_libraries)
tests_test_image_SOURCES = tests/image/bounds.c
