autocmd BufNewFile,BufRead *.stencil setfiletype stencil
