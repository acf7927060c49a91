AC_PREREQ([2.69])
AC_INIT([gengine], [1.0.0])
AC_CONFIG_SRCDIR([include/gengine/gengine.h])
AC_CONFIG_AUX_DIR([autotools])
AC_CONFIG_MACRO_DIRS([autotools])

dnl Autoconf removes core dumps by name, and would stumble over the folder core/.
rm() {
    for ge_word; do
        shift
        test "$ge_word" = core || set -- "$[@]" "$ge_word"
    done
    command rm "$[@]"
}

AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g1}"
: "${ARFLAGS=cr}" "${AR_FLAGS=cr}"
AC_PROG_CC
AC_PROG_LN_S
AM_PROG_AR
LT_INIT([pic-only])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing; scripts/build installs it])])
PKG_PROG_PKG_CONFIG

dnl Tables of ops are mostly pointers, whose relocations take 24 bytes each unless they are packed.
dnl The C library must know the packed form too, so the test runs.
AC_MSG_CHECKING([whether relocations can be packed])
given_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,-z,pack-relative-relocs -Wl,--fatal-warnings"
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [])], [packs=yes], [packs=no], [packs=no])
LDFLAGS=$given_LDFLAGS
AC_MSG_RESULT([$packs])
AS_IF([test $packs = yes], [AC_SUBST([PACKING_LDFLAGS], [-Wl,-z,pack-relative-relocs])])

AC_SEARCH_LIBS([dlopen], [dl], [test "$ac_cv_search_dlopen" = "none required" || DL_LIBS=-ldl])
LIBS=
AC_SUBST([DL_LIBS])
PKG_CHECK_MODULES([YAML], [yaml-0.1], [],
    [AC_MSG_ERROR([libyaml is missing: install libyaml-dev, or run scripts/build])])

dnl GE_OPTIONAL(NAME, CONDITIONAL, HELP, PACKAGES, TEST): a part that is built if TEST sets found=yes.
AC_DEFUN([GE_OPTIONAL], [
    AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [leave out $3])])
    found=no
    AS_IF([test "$enable_$1" != no], [$5])
    AS_IF([test "$enable_$1" = yes && test $found = no], [AC_MSG_ERROR([--enable-$1 needs $4])])
    AS_IF([test "$enable_$1" != no && test $found = no], [left_out="$left_out $1 (needs $4);"])
    AM_CONDITIONAL([$2], [test $found = yes])
])
GE_OPTIONAL([image], [WITH_IMAGE], [the image plugin], [libjpeg-dev, libpng-dev and libexif-dev],
    [PKG_CHECK_MODULES([IMAGE], [libjpeg libpng libexif], [found=yes], [found=no])])
GE_OPTIONAL([bmp], [WITH_BMP], [BMP pictures], [libstb-dev],
    [AC_CHECK_HEADER([stb/stb_image.h], [found=yes])])
GE_OPTIONAL([gif], [WITH_GIF], [GIF pictures], [libgif-dev],
    [AC_CHECK_LIB([gif], [DGifGetImageHeader], [found=yes])])
GE_OPTIONAL([tiff], [WITH_TIFF], [TIFF pictures], [libtiff-dev 4.5 or later],
    [PKG_CHECK_MODULES([TIFF], [libtiff-4 >= 4.5 zlib], [found=yes], [found=no])])
GE_OPTIONAL([webp], [WITH_WEBP], [WebP pictures], [libwebp-dev],
    [PKG_CHECK_MODULES([WEBP], [libwebpdemux libwebp], [found=yes], [found=no])])
GE_OPTIONAL([jpeg2000], [WITH_JPEG2000], [JPEG 2000 pictures], [libopenjp2-7-dev 2.5 or later],
    [PKG_CHECK_MODULES([JPEG2000], [libopenjp2 >= 2.5], [found=yes], [found=no])])
GE_OPTIONAL([jansson], [WITH_JANSSON], [label files in JSON], [libjansson-dev],
    [AC_CHECK_LIB([jansson], [json_loads], [found=yes])])
GE_OPTIONAL([audio], [WITH_AUDIO], [the audio plugin], [libsndfile1-dev and libsoxr-dev],
    [PKG_CHECK_MODULES([AUDIO], [sndfile soxr], [found=yes], [found=no])])
GE_OPTIONAL([text], [WITH_TEXT], [the text plugin], [libjansson-dev, libpcre2-dev and libutf8proc-dev],
    [PKG_CHECK_MODULES([TEXT], [jansson libpcre2-8 libutf8proc], [found=yes], [found=no])])
GE_OPTIONAL([video], [WITH_VIDEO], [the video plugin], [libyuv-dev],
    [AC_CHECK_LIB([yuv], [I444ToARGBMatrix], [found=yes])])
dnl XNNPACK has no version number and changes its functions often, so the test is our own source.
GE_OPTIONAL([xnnpack], [WITH_XNNPACK], [the xnnpack delegate],
    [the XNNPACK of February 2022, as in libxnnpack-dev of Debian 12, and libpthreadpool-dev],
    [AC_CHECK_LIB([XNNPACK], [xnn_initialize], [
        given_flags=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS -I$srcdir/include -I$srcdir/plugins/delegates \
            -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
            -Werror=int-conversion"
        AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "xnnpack/operators.c"]])], [found=yes])
        CPPFLAGS=$given_flags])])
GE_OPTIONAL([nnapi], [WITH_NNAPI], [the nnapi delegate], [nothing], [found=yes])
AC_ARG_VAR([GLSLC], [the GLSL compiler, for the vulkan delegate's shaders])
dnl GE_GLSL_IFELSE(TARGET, LINE, IF-TRUE): whether a compute shader with this line compiles.
AC_DEFUN([GE_GLSL_IFELSE], [
    printf '%s\n' '@%:@version 450' '$2' 'void main() {}' >conftest.comp
    AS_IF([$GLSLC --target-env=$1 -o conftest.spv conftest.comp >&AS_MESSAGE_LOG_FD 2>&1], [$3])
    rm -f conftest.comp conftest.spv])
dnl The loader is opened at run time, so only the headers are needed.
GE_OPTIONAL([vulkan], [WITH_VULKAN], [the vulkan delegate], [libvulkan-dev 1.3.208 or later and glslc],
    [AC_CHECK_PROG([GLSLC], [glslc], [glslc], [false])
    AC_CHECK_DECL([VK_KHR_portability_enumeration], [GE_GLSL_IFELSE([vulkan1.1], [], [found=yes])],
        [], [@%:@include <vulkan/vulkan_core.h>])])
cooperative=no
AS_IF([test $found = yes], [
    AC_CHECK_DECL([VK_KHR_cooperative_matrix],
        [GE_GLSL_IFELSE([vulkan1.3], [@%:@extension GL_KHR_cooperative_matrix : require],
            [cooperative=yes])],
        [], [@%:@include <vulkan/vulkan_core.h>])
    AC_MSG_CHECKING([whether the vulkan delegate can use cooperative matrices])
    AC_MSG_RESULT([$cooperative])])
AM_CONDITIONAL([WITH_COOPERATIVE_MATRICES], [test $cooperative = yes])
GE_OPTIONAL([tests], [WITH_TESTS], [the tests], [libcriterion-dev],
    [PKG_CHECK_MODULES([CRITERION], [criterion], [found=yes], [found=no])])

AC_ARG_ENABLE([assertions],
    [AS_HELP_STRING([--enable-assertions], [for tests: abort if an internal invariant is broken])])
AS_IF([test "$enable_assertions" != yes], [AC_DEFINE([NDEBUG], [1])])
AM_CONDITIONAL([ASSERTIONS], [test "$enable_assertions" = yes])
AC_ARG_ENABLE([avx512-emulation],
    [AS_HELP_STRING([--enable-avx512-emulation],
        [for tests only: run the AVX-512 kernels on an AVX2 machine, through SIMDe])])
AM_CONDITIONAL([EMULATE_AVX512], [test "$enable_avx512_emulation" = yes])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
AC_ARG_VAR([LIBRARY_CFLAGS], [more flags for libgengine alone, such as --coverage])
AC_ARG_VAR([PYTHON], [a Python with tests/requirements.txt installed, for make check])
: "${PYTHON=python3}"

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_IF([test -n "$left_out"], [AC_MSG_NOTICE([left out:$left_out])])
