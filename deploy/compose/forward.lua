-- Every study goes to the node, which finds the shoulders and ignores its own results.
function OnStableStudy(study)
  RestApiPost('/modalities/node/store', DumpJson({Resources = {study}, Synchronous = false}))
end
