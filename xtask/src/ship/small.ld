/* Drops the unwind tables of the Rust code, which are a tenth of an image. Nothing unwinds, and a
   stripped binary has no backtrace to show. rustc cannot leave them out after link-time optimisation.
   The C libraries keep theirs, since the unwinder aborts if it cannot find its own. */
SECTIONS { /DISCARD/ : { *.rcgu.o(.eh_frame) } } INSERT AFTER .text;

/* Puts the copies of a generic function side by side, where gzip finds them. That saves a twentieth. */
SECTIONS { .text.sorted : { *.rcgu.o(SORT_BY_NAME(.text.*)) } } INSERT AFTER .text;
SECTIONS { .rodata.sorted : { *.rcgu.o(SORT_BY_NAME(.rodata._*)) } } INSERT AFTER .rodata;
