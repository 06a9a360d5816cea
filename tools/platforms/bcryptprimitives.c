/* Stands in for a DLL that Windows has and Wine 8 lacks. Extensions in Rust, such as Pydantic's, import this function. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, (ULONG)count); }
