{{ include "fairlead.serviceAccount" . }}
