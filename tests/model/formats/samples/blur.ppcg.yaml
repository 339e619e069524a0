domain: "[n] -> { S_2[i] : 0 < i <= -3 + n; S_0[i] : 0 <= i < n }"
child:
  schedule: "[n] -> [{ S_2[i] -> [(i)]; S_0[i] -> [(i)] }]"
  permutable: 1
  coincident: [ 1 ]
  child:
    sequence:
    - filter: "[n] -> { S_0[i] }"
    - filter: "[n] -> { S_2[i] }"
