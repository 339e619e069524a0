# A bare isl schedule tree. It has no accesses, so every verdict is "unknown".
domain: "[n] -> { Load[i] : 0 <= i < n; Update[i, j] : 0 <= i < n and 0 <= j <= i }"
child:
  schedule: "[{ Load[i] -> [(i)]; Update[i, j] -> [(i)] }]"
  child:
    sequence:
    - filter: "{ Load[i] }"
    - filter: "{ Update[i, j] }"
      child:
        schedule: "[{ Update[i, j] -> [(j)] }]"
